add_executable(kernel_digests digests.c)
target_link_libraries(kernel_digests PRIVATE optimizer)
