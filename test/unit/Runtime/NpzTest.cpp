// test/e2e/test_npz.py checks the format against NumPy.

#include "rabbet/Npz/Npz.h"

#include "Fixtures.h"

namespace rabbet::runtime {
namespace {

std::string makeNpy(const std::string &header, std::string_view elements = "") {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) +
         '\0' + header + std::string(elements);
}

std::string refusal(const std::string &header) {
  return npz::parse(makeNpy(header, "12345678"), "it").status().message;
}

TEST(Npz, ADamagedFileIsRefusedOrStillHasItsValues) {
  Folder folder;
  const int64_t sizes[] = {2, 3};
  const int16_t values[] = {1, 2, 3, 4, 5, 6};
  TensorView tensor = {DType::Int16, sizes, values};
  const NamedTensor tensors[] = {{"a/b:0", tensor}, {"c", tensor}};
  ASSERT_TRUE(succeeds(npz::write(folder / "a.npz", tensors)));
  std::string bytes = readFile(folder / "a.npz");
  ASSERT_TRUE(succeeds(npz::parse(bytes, "it").status()));

  for (size_t index = 0; index < bytes.size(); ++index) {
    // A copy of the exact size lets a sanitizer see a read past its end.
    std::vector<char> cut(bytes.begin(), bytes.begin() + index);
    ASSERT_FALSE(npz::parse(cut, "it").ok()) << index;

    for (int mask : {0x01, 0x02, 0x80, 0xff}) {
      std::vector<char> changed(bytes.begin(), bytes.end());
      changed[index] = static_cast<char>(changed[index] ^ mask);
      Result<std::vector<npz::Array>> arrays = npz::parse(changed, "it");
      if (!arrays.ok())
        continue;
      ASSERT_EQ(arrays->size(), 2U) << index;
      for (const npz::Array &array : *arrays) {
        ASSERT_EQ(array.sizes, (std::vector<int64_t>{2, 3}));
        ASSERT_EQ(memcmp(array.data.data(), values, sizeof(values)), 0);
      }
    }
  }
}

TEST(Npz, ReadsHeadersThatOtherWritersMake) {
  auto arrays = npz::parse(
      makeNpy("{\"shape\":(2L,),\"fortran_order\":False,\"descr\":\"b1\"}",
              std::string_view("\0\7", 2)),
      "it");
  ASSERT_TRUE(succeeds(arrays.status()));
  EXPECT_EQ(arrays->front().dtype, DType::Bool);
  EXPECT_EQ(arrays->front().data.data()[1], 1);
}

TEST(Npz, RefusesMalformedHeaders) {
  std::string start = "{'descr': '<f4', 'fortran_order': False, ";
  for (const char *rest : {"", "}", "'shape': (2,", "'shape': (-1,)}",
                           "'shape': (99999999999999999999,)}", "'shape",
                           "'shape': (2,), 'other': 1}"})
    EXPECT_EQ(refusal(start + rest),
              "it is corrupted: its .npy header is malformed")
        << rest;
  EXPECT_EQ(refusal(start + "'shape': (4294967296, 4294967296)}"),
            "it is cut short: 8 bytes are too few for "
            "float32[4294967296, 4294967296]");
}

} // namespace
} // namespace rabbet::runtime
