# The plug-in's shared object, which pip builds. It holds the whole library.
cmake_minimum_required(VERSION 4.4)
project(mycel_mindspore C)

add_subdirectory(../.. mycel EXCLUDE_FROM_ALL)
include(plugin.cmake)
install(TARGETS mycel_plugin DESTINATION mycel_mindspore)
