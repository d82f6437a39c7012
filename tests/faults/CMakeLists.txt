# The linker diverts the calls of our own code, so the released program needs no hook.
add_library(failing_heap OBJECT faults.c heap.c)
foreach(name malloc calloc realloc reallocarray strdup strndup asprintf vasprintf open_memstream)
  target_link_options(failing_heap INTERFACE LINKER:--wrap=${name})
endforeach()

add_executable(onnxfuse_faulty ${PROJECT_SOURCE_DIR}/server/main.c
               ${PROJECT_SOURCE_DIR}/server/cli/serve.c disk.c haste.c)
target_link_libraries(onnxfuse_faulty PRIVATE failing_heap server_lib ${CMAKE_DL_LIBS})
target_link_options(onnxfuse_faulty PRIVATE LINKER:--wrap=pthread_cond_clockwait)

add_executable(core_sweep core_sweep.c arena.c disk.c ../fuzz/statistics.c)
target_link_libraries(core_sweep PRIVATE failing_heap server_lib ${CMAKE_DL_LIBS})
foreach(name arena_alloc arena_copy arena_text arena_printf arena_grow slab_take)
  target_link_options(core_sweep PRIVATE LINKER:--wrap=${name})
endforeach()

add_executable(job_sweep job_sweep.c disk.c ../fuzz/fuzz.c)
target_link_libraries(job_sweep PRIVATE failing_heap scripted_job ${CMAKE_DL_LIBS})
