find_library(CSV_LIBRARY libcsv.a REQUIRED)

lode_layer(framework)
lode_sources_by_folder(lode_framework */*.cc io/*/*.cc)
target_link_libraries(lode_framework
  PUBLIC absl::status absl::statusor absl::str_format absl::strings
  PRIVATE lode_proto simdjson::simdjson Threads::Threads ZLIB::ZLIB
    ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
