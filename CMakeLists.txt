cmake_minimum_required(VERSION 3.18)
project(onnxfuse VERSION 0.2.0 LANGUAGES C)

option(ONNXFUSE_FUZZ "Build the fuzzers, which need clang" OFF)
option(ONNXFUSE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer"
       ${ONNXFUSE_FUZZ})
option(ONNXFUSE_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(ONNXFUSE_CHECK_PASSES "Validate the graph after every pass" ${ONNXFUSE_SANITIZE})
option(ONNXFUSE_CARRY_LIBRARIES "Prepare the Python package for auditwheel" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Packaging takes the program as it was built, and does not build the tests first.
set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
include_directories(${PROJECT_SOURCE_DIR})
if(ONNXFUSE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(ONNXFUSE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(ONNXFUSE_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

add_subdirectory(proto)

# Generated code, above, is not held to these.
# A fused multiply-add rounds once, so weights would differ from one processor to the next.
add_compile_options(-ffp-contract=off)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow)
# SKBUILD is set when pip builds the Python package. A new compiler's warning must not stop that.
if(NOT SKBUILD)
  add_compile_options(-Werror)
endif()

add_subdirectory(optimizer)
add_subdirectory(server)
# build/python is a link to the sources.
add_subdirectory(python python-package)
if(SKBUILD)
  return()
endif()
add_subdirectory(packaging)

# The image is built from a tree without them.
if(IS_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/shapes)
  add_subdirectory(tests/kernels)
  add_subdirectory(tests/integration)
  add_subdirectory(tests/faults)
  add_subdirectory(tests/fuzz)
endif()
