add_library(opkiln_bench STATIC flops.cpp measure.cpp)
target_link_libraries(opkiln_bench PUBLIC opkiln_internal)
