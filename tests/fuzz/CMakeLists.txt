# Without ONNXFUSE_FUZZ no fuzzer is built, but the linter still needs the compile commands.
file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)

# The fault sweeps use these too.
list(FILTER sources EXCLUDE REGEX "/(fuzz|statistics)\\.c$")
add_library(fuzz_basics STATIC fuzz.c statistics.c)
target_link_libraries(fuzz_basics PUBLIC server_lib)

# It is an object library, so that its stand-ins keep the real network and processes out.
file(GLOB job_sources CONFIGURE_DEPENDS job/*.c)
add_library(scripted_job OBJECT ${job_sources})
target_link_libraries(scripted_job PUBLIC server_lib)
foreach(name clock_gettime usleep queue_store MHD_get_connection_values_n
             MHD_create_response_from_buffer)
  target_link_options(scripted_job INTERFACE LINKER:--wrap=${name})
endforeach()

if(NOT ONNXFUSE_FUZZ)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(fuzz_sources PRIVATE server_lib)
  return()
endif()

# Tracing comparisons helps to guess bytes. It only costs time in the core, whose mutator does not
# guess. In the edit distance between names, any tracing would take most of a run.
target_compile_options(optimizer PRIVATE -fno-sanitize-coverage=trace-cmp)
set_source_files_properties(${PROJECT_SOURCE_DIR}/server/options/names.c TARGET_DIRECTORY command_lib
                            PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)

list(REMOVE_ITEM sources ${targets})
add_library(fuzz_support STATIC ${sources})
target_link_libraries(fuzz_support PUBLIC fuzz_basics)
foreach(untraced fuzz_basics fuzz_support scripted_job)
  target_compile_options(${untraced} PRIVATE -fno-sanitize=fuzzer-no-link)
endforeach()

add_custom_target(fuzzers)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()

target_sources(fuzz_job PRIVATE ../faults/faults.c)
target_link_libraries(fuzz_job PRIVATE scripted_job)
