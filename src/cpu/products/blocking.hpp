// How a product is cut up. Whatever decides the order of a sum depends on the shapes alone, so that any number of
// threads gives the same bits.
#pragma once

#include "cpu/products/panels.hpp"

namespace opkiln::cpu {

// How many tasks' time a loop takes. Some thread is always slow, and the others can take over all but its last task.
inline double rounds_for(std::int64_t tasks, std::int64_t threads) {
  return static_cast<double>(ceil_div(tasks, threads)) + (threads > 2 ? 0.25 : 0);
}

struct Blocking {
  // `b` is the layout of b in words, and `depth` counts them.
  Blocking(const Product& product, const Panels::Layout& b, std::int64_t depth, const Machine& machine);

  struct Task {
    std::int64_t batch;
    std::int64_t part;
    std::int64_t row;
    std::int64_t rows;
    std::int64_t column;
    std::int64_t columns;
  };
  Task task(std::int64_t index) const;

  Panels::Mode mode = Panels::Mode::packed;
  std::int64_t depth_step = 0;  // Of one call of a kernel.
  // Where the outputs are too few to share out, the depth is split into parts whose sums are added afterwards.
  std::int64_t part_depth = 0;
  std::int64_t parts = 1;
  // Of a task, at most.
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t tasks = 0;
  std::int64_t grain = 1;

 private:
  void share_out(std::int64_t batches, std::int64_t most_columns, std::int64_t row_unit, std::int64_t column_unit,
                 const Machine& machine);

  std::int64_t all_rows_;
  std::int64_t all_columns_;
  std::int64_t segment_;  // No task's columns cross a multiple of it.
};

}  // namespace opkiln::cpu
