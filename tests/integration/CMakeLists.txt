add_executable(s3_tool s3_tool.c)
target_link_libraries(s3_tool PRIVATE server_lib)
