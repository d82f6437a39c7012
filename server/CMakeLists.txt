# The command alone, which starts several times as fast as the service's libraries load.
pkg_check_modules(COMMAND_DEPS REQUIRED IMPORTED_TARGET jansson libarchive libuv)
set(command_folders base options config report monitor files runtime job cli)
list(TRANSFORM command_folders APPEND /*.c)
file(GLOB command_sources CONFIGURE_DEPENDS ${command_folders})
list(FILTER command_sources EXCLUDE REGEX "/cli/serve[^/]*$")
add_library(command_lib STATIC ${command_sources})
target_link_libraries(command_lib PUBLIC optimizer PkgConfig::COMMAND_DEPS Threads::Threads)
target_compile_definitions(command_lib PUBLIC ONNXFUSE_VERSION="${PROJECT_VERSION}")

add_executable(command main.c cli/serve_absent.c)
set_target_properties(command PROPERTIES OUTPUT_NAME onnxfuse
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/command)
target_link_libraries(command PRIVATE command_lib)

if(ONNXFUSE_CARRY_LIBRARIES)
  include(${PROJECT_SOURCE_DIR}/python/carry.cmake)
endif()
if(SKBUILD)
  return()
endif()

# Each program finds the Python package beside itself.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/command)
foreach(folder ${PROJECT_BINARY_DIR} ${PROJECT_BINARY_DIR}/command)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${folder}/python SYMBOLIC)
endforeach()

include(embed.cmake)
pkg_check_modules(SERVER_DEPS REQUIRED IMPORTED_TARGET
                  expat gnutls libcurl libmicrohttpd libpq sqlite3 yaml-0.1)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${command_sources})
list(FILTER sources EXCLUDE REGEX "/server/(main|cli/serve|cli/serve_absent)\\.c$")
add_library(server_lib STATIC ${sources})
target_link_libraries(server_lib PUBLIC command_lib PkgConfig::SERVER_DEPS)
include(dashboard/files.cmake)
embed_files(server_lib contract_files ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/openapi.yaml)

add_executable(onnxfuse main.c cli/serve.c)
target_link_libraries(onnxfuse PRIVATE server_lib)
target_link_options(onnxfuse PRIVATE LINKER:-z,relro,-z,now)
# The tests run both.
add_dependencies(onnxfuse command)
