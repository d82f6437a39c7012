pkg_check_modules(SERVER_DEPS REQUIRED IMPORTED_TARGET
                  expat gnutls inih jansson libarchive libcurl libmicrohttpd libpq libuv sqlite3
                  yaml-0.1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(server_lib STATIC ${sources})
target_link_libraries(server_lib PUBLIC optimizer PkgConfig::SERVER_DEPS Threads::Threads)
target_compile_definitions(server_lib PUBLIC ONNXFUSE_VERSION="${PROJECT_VERSION}")

include(embed.cmake)
include(dashboard/files.cmake)
embed_files(contract_files ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/openapi.yaml)
file(GLOB_RECURSE package CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/onnxfuse/*.py)
embed_files(verifier_files ${PROJECT_SOURCE_DIR}/python ${package})

add_executable(onnxfuse main.c)
target_link_libraries(onnxfuse PRIVATE server_lib)
target_link_options(onnxfuse PRIVATE LINKER:-z,relro,-z,now)
