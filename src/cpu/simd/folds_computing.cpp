// The few folds that are also compiled together with the formula or the conversion before them: those of softmax, the
// norms and ArgMax, where each pass saved is a tenth or more of the time.
#include "cpu/simd/folds.hpp"
#include "formula/normalization.hpp"

namespace opkiln::cpu::OPKILN_SIMD {
namespace {

using Float32 = Plain<float>;

template <template <class> class Fold, class... Types, class Formula>
void add(KernelTable& table, std::string_view fold, std::string_view name, Formula /*formula*/) {
  table.add({fold, signature_of<float, Float32, Types...>(name),
             FoldLoops<Fold, float>::template folder_of<ComputedFrom<Formula, float, Types...>>()});
}

}  // namespace

void add_folded_formulas(KernelTable& table) {
  using namespace formula;
  const auto exponential = [](auto x, auto top) { return exp_below(x, top); };
  const auto difference = [](auto a, auto b) { return a - b; };
  add<Sum, Float16, Float32>(table, "sum", "exp_below", exponential);
  add<Sum, Float32, Float32>(table, "sum", "exp_below", exponential);
  add<EuclideanNorm, Float32, Float32>(table, "euclidean_norm", "subtract", difference);
  add<SumOfSquares, Float16, Float32>(table, "sum_of_squares", "subtract", difference);
  add<Minimum, Float32, Float32, Float32>(table, "minimum", "index_if_extreme",
                                          [](auto... x) { return index_if_extreme(x...); });
  add<Sum, Float16>(table, "sum", "", Unchanged());
  add<SumOfSquares, Float16>(table, "sum_of_squares", "", Unchanged());
  add<AnyMaximum, Float16>(table, "any_maximum", "", Unchanged());
}

}  // namespace opkiln::cpu::OPKILN_SIMD
