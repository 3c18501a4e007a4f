cmake_minimum_required(VERSION 3.21)
project(hip_language CXX)
enable_language(HIP)
add_executable(hip_language main.cpp kernel.hip)
