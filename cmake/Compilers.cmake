set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Both devices must round alike, so neither compiler may fuse a multiplication with an addition.
set(wiremill_cxx_flags -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
set(wiremill_cuda_flags --fmad=false --expt-relaxed-constexpr)
if(WIREMILL_DEVELOPER)
  list(APPEND wiremill_cxx_flags -Wall -Wextra -Wno-missing-field-initializers)
  list(APPEND wiremill_cuda_flags -lineinfo)
  # Only in CI, so that a newer compiler's new warning cannot stop a user's build.
  set(CMAKE_COMPILE_WARNING_AS_ERROR "$ENV{CI}")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${wiremill_cxx_flags}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:${wiremill_cuda_flags}>")

set(wiremill_with_cuda OFF)
if(WIREMILL_CUDA)
  find_package(CUDAToolkit 12.8 QUIET)
  if(CUDAToolkit_FOUND)
    set(wiremill_with_cuda ON)
  elseif(NOT WIREMILL_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "WIREMILL_CUDA is ON, but no CUDA toolkit of version 12.8 or later was found")
  endif()
endif()
message(STATUS "wiremill: GPU back end: ${wiremill_with_cuda}")
if(NOT wiremill_with_cuda)
  return()
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  if(WIREMILL_DEVELOPER)
    # One target keeps the build short: this machine's GPU, or Hopper if it has none.
    execute_process(COMMAND nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE capability ERROR_QUIET)
    set(CMAKE_CUDA_ARCHITECTURES 90-real)
    if(capability MATCHES "^([0-9]+)\\.([0-9])" AND capability VERSION_GREATER_EQUAL 7.5)
      set(CMAKE_CUDA_ARCHITECTURES ${CMAKE_MATCH_1}${CMAKE_MATCH_2}-real)
    endif()
  else()
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90-real 100-real 120)
  endif()
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY None) # Linked once, by name, so that programs on the library get no second copy.
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20) # Debian 12's CMake 3.25.1 does not know it.
