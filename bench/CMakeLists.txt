add_executable(opkiln_rates rates.cpp)
target_link_libraries(opkiln_rates PRIVATE opkiln_bench)
