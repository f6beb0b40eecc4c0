foreach(example ragged_classifier segment_chinese)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE lode::lode)
endforeach()
