add_executable(opgen)
lode_sources_by_folder(opgen *.cc)
target_include_directories(opgen PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(opgen PRIVATE lode_schema_proto absl::strings)
# It runs for milliseconds, and the whole build waits for it.
target_compile_options(opgen PRIVATE -O0)
set_target_properties(opgen PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
