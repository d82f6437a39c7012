# The linker diverts the calls of our own code, so the released program needs no hook.
add_library(failing_heap OBJECT faults.c heap.c)
foreach(name malloc calloc realloc reallocarray strdup strndup asprintf vasprintf open_memstream)
  target_link_options(failing_heap INTERFACE LINKER:--wrap=${name})
endforeach()

add_library(failing_disk OBJECT disk.c)
target_link_libraries(failing_disk INTERFACE ${CMAKE_DL_LIBS})

add_executable(onnxfuse_faulty ${PROJECT_SOURCE_DIR}/server/main.c
               ${PROJECT_SOURCE_DIR}/server/cli/serve.c haste.c)
target_link_libraries(onnxfuse_faulty PRIVATE failing_heap failing_disk server_lib)
target_link_options(onnxfuse_faulty PRIVATE LINKER:--wrap=pthread_cond_clockwait)

add_executable(core_sweep core_sweep.c arena.c)
target_link_libraries(core_sweep PRIVATE failing_heap failing_disk fuzz_basics)
foreach(name arena_alloc arena_copy arena_text arena_printf arena_grow slab_take)
  target_link_options(core_sweep PRIVATE LINKER:--wrap=${name})
endforeach()

add_executable(job_sweep job_sweep.c)
target_link_libraries(job_sweep PRIVATE failing_heap failing_disk scripted_job fuzz_basics)
