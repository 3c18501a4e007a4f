# A stand-in for RCCL 7.13 and later. It asks of its ROCm and of its flags what those releases ask.
cmake_minimum_required(VERSION 3.16)
project(rccl C CXX)
option(FAULT_INJECTION "" ON)
option(ROCTX "" OFF)
option(ENABLE_DEVICE_LINKER "" ON)
if(FAULT_INJECTION OR NOT ROCTX OR NOT CMAKE_CXX_COMPILER MATCHES "(amdclang\\+\\+|hipcc)$")
  message(FATAL_ERROR "it needs ROCTX and one of AMD's compiler drivers, and is slow with fault injection")
endif()
if(NOT EXPLICIT_ROCM_VERSION MATCHES "^([0-9]+)\\.([0-9]+)\\.([0-9]+)")
  message(FATAL_ERROR "ROCm's number needs three parts")
endif()
math(EXPR rocm_number "10000 * ${CMAKE_MATCH_1} + 100 * ${CMAKE_MATCH_2} + ${CMAKE_MATCH_3}")

find_package(ROCM REQUIRED)
include(ROCMSetupVersion)
include(ROCMInstallTargets)
find_package(hip REQUIRED)
find_package(hsa-runtime64 REQUIRED)
find_package(Python3 REQUIRED)
if(NOT EXISTS ${CMAKE_SOURCE_DIR}/external/fmt)
  find_package(fmt REQUIRED)
endif()
find_program(HIPIFY hipify-perl REQUIRED)
foreach(name amd_smi rocm-core roctx64 rocprofiler-register)
  find_library(${name}_library ${name} REQUIRED)
  list(APPEND libraries ${${name}_library})
endforeach()
rocm_setup_version(VERSION 2.0.0)

add_custom_command(
  OUTPUT kernel.cpp
  COMMAND ${HIPIFY} -experimental -quiet-warnings ${CMAKE_SOURCE_DIR}/kernel.cu -o kernel.cpp
  DEPENDS kernel.cu)
# The device linker calls clang itself, with none of CMake's flags, and with the bare processors.
if(ENABLE_DEVICE_LINKER)
  list(TRANSFORM GPU_TARGETS REPLACE ":.*" "")
endif()
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch=)
add_custom_command(
  OUTPUT kernel.o
  COMMAND amdclang++ -x hip ${GPU_TARGETS} --offload-compress -fPIC -c kernel.cpp -o kernel.o
  DEPENDS kernel.cpp)

add_library(rccl SHARED version.c kernel.o)
set_target_properties(rccl PROPERTIES LINKER_LANGUAGE CXX SOVERSION 1)
target_compile_definitions(rccl PRIVATE ROCM_NUMBER=${rocm_number})
# Only clang has this warning.
target_compile_options(rccl PRIVATE -Werror=sometimes-uninitialized)
target_link_libraries(rccl PRIVATE hip::host hsa-runtime64::hsa-runtime64 ${libraries})
file(WRITE ${CMAKE_BINARY_DIR}/client.c "int main(void) { return 0; }")
add_executable(rcclras client.c)

rocm_install_targets(TARGETS rccl)
install(TARGETS rcclras)
foreach(header rccl/rccl.h nccl.h nccl_device.h)
  file(WRITE ${CMAKE_BINARY_DIR}/include/${header} "int ncclGetVersion(int *version);")
endforeach()
install(DIRECTORY ${CMAKE_BINARY_DIR}/include/ DESTINATION include)
rocm_export_targets(
  NAMESPACE roc::
  TARGETS   rccl
  DEPENDS   hip)
