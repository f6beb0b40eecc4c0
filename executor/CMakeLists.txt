lode_layer(executor)
lode_sources_by_folder(lode_executor *.cc */*.cc)
target_link_libraries(lode_executor PUBLIC lode_framework)
