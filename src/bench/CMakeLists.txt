add_library(opkiln_bench STATIC measure.cpp)
target_link_libraries(opkiln_bench PUBLIC opkiln_internal)
