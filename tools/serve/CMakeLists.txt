# Beast is all headers, so the command needs no further library when it runs.
find_path(BEAST_INCLUDE_DIR boost/beast/http.hpp REQUIRED)

add_library(lode_serve OBJECT)
lode_sources_by_folder(lode_serve *.cc)
target_link_libraries(lode_serve PRIVATE lode simdjson::simdjson)
target_include_directories(lode_serve SYSTEM PRIVATE "${BEAST_INCLUDE_DIR}")
target_compile_definitions(lode_serve PRIVATE "LODE_VERSION=\"${PROJECT_VERSION}\"")

# Only this file includes Beast, which is slow to compile.
target_sources(lode_serve PRIVATE http/server.cc)

target_link_libraries(lode_cli PRIVATE lode_serve Threads::Threads)
