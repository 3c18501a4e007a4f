# Built as RCCL 6.4 is: CUDA source through hipify-perl, relocatable device code, and a compressed bundle.
cmake_minimum_required(VERSION 3.16)
project(like_rccl CXX)
find_package(hip REQUIRED)
find_package(amd_comgr REQUIRED)
find_program(HIPIFY hipify-perl REQUIRED)

foreach(name kernel reduce)
  add_custom_command(
    OUTPUT ${name}.cpp
    COMMAND ${HIPIFY} -quiet-warnings ${CMAKE_SOURCE_DIR}/${name}.cu -o ${name}.cpp
    DEPENDS ${name}.cu)
endforeach()
add_library(like_rccl SHARED kernel.cpp reduce.cpp)
target_compile_options(like_rccl PRIVATE -fgpu-rdc --offload-compress -mllvm --amdgpu-kernarg-preload-count=16)
target_link_options(like_rccl PRIVATE -fgpu-rdc --offload-compress)
target_link_libraries(like_rccl PRIVATE hip::device)

add_executable(unpack unpack.cpp)
target_link_libraries(unpack PRIVATE amd_comgr)
install(TARGETS like_rccl unpack)
