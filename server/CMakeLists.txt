pkg_check_modules(SERVER_DEPS REQUIRED IMPORTED_TARGET
                  gnutls inih jansson libarchive libmicrohttpd libuv sqlite3)

# The program serves its own contract, wherever it is installed.
set(openapi ${PROJECT_SOURCE_DIR}/openapi.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${openapi})
file(READ ${openapi} openapi_hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," OPENAPI_BYTES "${openapi_hex}")
configure_file(http/openapi.c.in openapi.c @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(server_lib STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/openapi.c)
target_link_libraries(server_lib PUBLIC optimizer PkgConfig::SERVER_DEPS Threads::Threads)
target_compile_definitions(server_lib PUBLIC ONNXFUSE_VERSION="${PROJECT_VERSION}")

add_executable(onnxfuse main.c)
target_link_libraries(onnxfuse PRIVATE server_lib)
target_link_options(onnxfuse PRIVATE LINKER:-z,relro,-z,now)
