add_executable(shape_claims shape_claims.c)
target_link_libraries(shape_claims PRIVATE optimizer)
