# A project of its own, which builds against the installed Lode.
cmake_minimum_required(VERSION 3.25)
project(snake_ops LANGUAGES CXX)
find_package(lode REQUIRED)
add_library(snake_ops MODULE snake_ops.cc)
target_link_libraries(snake_ops PRIVATE lode::lode)
