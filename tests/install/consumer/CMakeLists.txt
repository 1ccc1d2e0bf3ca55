# An application that uses opkiln, installed or fetched, beside the system's own protobuf.
cmake_minimum_required(VERSION 3.24)
project(consumer CXX)

if(OPKILN_URL)
  include(FetchContent)
  FetchContent_Declare(opkiln GIT_REPOSITORY ${OPKILN_URL} GIT_TAG main)
  FetchContent_MakeAvailable(opkiln)
else()
  find_package(opkiln 0.1 REQUIRED)
endif()
find_package(Protobuf REQUIRED)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE protobuf::libprotobuf opkiln::opkiln opkiln::wgpu)
