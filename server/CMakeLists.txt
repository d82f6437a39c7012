pkg_check_modules(SERVER_DEPS REQUIRED IMPORTED_TARGET jansson libmicrohttpd libuv)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(server_lib STATIC ${sources})
target_link_libraries(server_lib PUBLIC optimizer PkgConfig::SERVER_DEPS Threads::Threads)
target_compile_definitions(server_lib PUBLIC ONNXFUSE_VERSION="${PROJECT_VERSION}")

add_executable(onnxfuse main.c)
target_link_libraries(onnxfuse PRIVATE server_lib)
