#include <gmock/gmock.h>

#include <cstring>

#include "core/number.hpp"
#include "opkiln/io.hpp"
#include "support/files.hpp"

namespace opkiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_literals;

std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string load_error(const std::string& name, const std::string& bytes) {
  const ScratchFolder folder;
  return file_error([&] { load_tensor(folder.write(name, bytes)); });
}

TEST(TensorFile, RoundTripsEveryTypeAndRank) {
  const ScratchFolder folder;
  for (const char* name : {"tensor.npy", "tensor.pb"}) {
    for (const DType dtype : all_dtypes()) {
      for (const Shape& shape : {Shape{}, Shape{5}, Shape{2, 0}, Shape{2, 1, 3}}) {
        const Tensor saved = Tensor::empty(dtype, shape);
        for (std::int64_t i = 0; i < saved.size(); ++i) store_element(dtype, saved.data(), i, i * 37 - 74);
        save_tensor(folder.path() / name, saved);
        const Tensor loaded = load_tensor(folder.path() / name);
        ASSERT_EQ(loaded.type(), saved.type()) << name;
        EXPECT_TRUE(saved.size() == 0 || std::memcmp(loaded.data(), saved.data(), saved.bytes()) == 0) << name;
      }
    }
  }
}

TEST(TensorFile, SavesAStridedTensorInRowMajorOrder) {
  const ScratchFolder folder;
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  save_tensor(folder.path() / "t.npy", Tensor::wrap(values.data(), {DType::float32, {3, 2}, {1, 3}}));
  const Tensor loaded = load_tensor(folder.path() / "t.npy");
  EXPECT_THAT(loaded.values<float>(), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(TensorFile, AFailedSaveLeavesNoFileBehind) {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder.path() / "taken.npy");
  EXPECT_THAT(file_error([&] { save_tensor(folder.path() / "taken.npy", Tensor::of<float>({1}, {})); }),
              HasSubstr("taken.npy: cannot be written"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Npy, ReadsAHeaderInAnyOrderAndSpacing) {
  const ScratchFolder folder;
  const std::string header = R"({"shape":(2L,2L),"fortran_order":True,"descr":">i2"})";
  const Tensor tensor = load_tensor(folder.write("t.npy", npy(header, "\0\1\0\2\0\3\1\0"s)));
  EXPECT_THAT(tensor.values<std::int16_t>(), ElementsAre(1, 3, 2, 256));
}

TEST(Npy, StoresTrueAsOne) {
  const ScratchFolder folder;
  const std::string header = "{'descr': '|b1', 'fortran_order': False, 'shape': (2,)}";
  const Tensor tensor = load_tensor(folder.write("t.npy", npy(header, "\xFF\0"s)));
  EXPECT_EQ(std::string(static_cast<const char*>(tensor.data()), 2), "\1\0"s);
}

TEST(Npy, RefusesMalformedFiles) {
  const auto error = [](const std::string& descr, const std::string& shape) {
    return load_error("t.npy", npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", "1234"));
  };
  EXPECT_THAT(error("'<f4'", "(2,)"), HasSubstr("t.npy: float32[2] needs 8 bytes of data, but the file holds 4"));
  EXPECT_THAT(error("'|u1'", "(3,)"), HasSubstr("needs 3 bytes"));
  EXPECT_THAT(error("'<f4'", "(1099511627776,)"), HasSubstr("but the file holds 4"));
  EXPECT_THAT(error("'<f4'", "(-1,)"), HasSubstr("negative dimension"));
  EXPECT_THAT(error("'<f4'", "(1.5,)"), HasSubstr("where ) should be"));
  EXPECT_THAT(error("'|O'", "(1,)"), HasSubstr(R"("|O" is unsupported)"));
  EXPECT_THAT(error("[('a', '<f4')]", "(1,)"), HasSubstr("structured"));
  EXPECT_THAT(load_error("t.npy", npy("{'descr': '<f4'}", "")), HasSubstr("needs descr, fortran_order and shape"));
  EXPECT_THAT(load_error("t.npy", "1.0, 2.0, 3.0"), HasSubstr("not a .npy file"));
  EXPECT_THAT(load_error("t.npy", "\x93NUMPY\4\0"s), HasSubstr("version 4"));
  EXPECT_THAT(load_error("t.npy", "\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s), HasSubstr("past the limit of 65535"));
  EXPECT_THAT(load_error("t.csv", ""), HasSubstr("must end in .npy or .pb"));
}

TEST(TensorFile, RefusesEveryTruncation) {
  const ScratchFolder folder;
  for (const char* name : {"t.npy", "t.pb"}) {
    const std::filesystem::path path = folder.path() / name;
    save_tensor(path, Tensor::of<float>({1, 2, 3}, {3}));
    for (std::uintmax_t size = std::filesystem::file_size(path); size-- > 0;) {
      std::filesystem::resize_file(path, size);
      EXPECT_THROW(load_tensor(path), Error) << name << " cut to " << size;
    }
  }
}

}  // namespace
}  // namespace opkiln
