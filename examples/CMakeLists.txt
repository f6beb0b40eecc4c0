foreach(example ragged_classifier segment_chinese train_classifier)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE lode::lode)
endforeach()
