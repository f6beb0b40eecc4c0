# A user's project. `check` builds it against the installed Lode.
cmake_minimum_required(VERSION 3.25)
project(classifier LANGUAGES CXX)
find_package(lode REQUIRED)
add_executable(classifier ragged_classifier.cc)
target_link_libraries(classifier PRIVATE lode::lode)
