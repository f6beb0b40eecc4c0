// A radix sort, least significant byte first. Each warp takes one tile of consecutive keys.
#include "ops/cuda/sort.h"

#include <bit>

#include "ops/cuda/floats.h"

namespace lode::cuda {
namespace {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;
constexpr int kDigitsPerLane = kDigits / kWarpSize;
constexpr int kLeastSortTile = 256;
// Up to here, comparing all pairs in one launch is quicker than three launches for each byte.
constexpr int kMostKeysToCompare = 512;

struct RadixPass {
  __device__ int DigitOf(int64_t key) const {
    return static_cast<int>(key >> shift) & (kDigits - 1);
  }
  __device__ int64_t TileStart() const { return blockIdx.x * tile_size; }
  __device__ int64_t TileEnd() const { return std::min(TileStart() + tile_size, int64_t{count}); }

  const int64_t* keys;
  const int64_t* positions;  // Null in the first pass, where each key is still in its place.
  int64_t count;
  int shift;
  int64_t tile_size;
  int64_t tiles;
  uint32_t* ranks;  // Of each key, among those in its tile that have its digit.
  int64_t* counts;  // [digit, tile]. The scan makes each the sum of those before it in its row.
  int64_t* totals;  // By digit.
};

__global__ void RankDigitsKernel(RadixPass pass) {
  auto* seen = SharedMemory<uint32_t>();
  const auto lane = static_cast<int>(threadIdx.x);
  for (int digit = lane; digit < kDigits; digit += kWarpSize) seen[digit] = 0;
  __syncwarp();
  const int64_t end = pass.TileEnd();
  for (int64_t i = pass.TileStart() + lane; i - lane < end; i += kWarpSize) {
    const bool real = i < end;
    const int digit = real ? pass.DigitOf(pass.keys[i]) : 0;
    unsigned peers = Ballot(real);
    LODE_UNROLL
    for (int bit = 0; bit < kDigitBits; ++bit) {
      const bool set = (digit & (1 << bit)) != 0;
      const unsigned votes = Ballot(set);
      peers &= set ? votes : ~votes;
    }
    const uint32_t rank = seen[digit] + CountBits(peers & ((1U << lane) - 1));
    __syncwarp();
    if (real) pass.ranks[i] = rank;
    if (peers >> lane == 1) seen[digit] = rank + 1;  // The last of the peers.
    __syncwarp();
  }
  for (int digit = lane; digit < kDigits; digit += kWarpSize) {
    pass.counts[digit * pass.tiles + blockIdx.x] = seen[digit];
  }
}

// A warp for each digit.
__global__ void ScanDigitsKernel(RadixPass pass) {
  int64_t* counts = pass.counts + blockIdx.x * pass.tiles;
  const auto lane = static_cast<int>(threadIdx.x);
  int64_t total = 0;
  for (int64_t tile = lane; tile - lane < pass.tiles; tile += kWarpSize) {
    const int64_t own = tile < pass.tiles ? counts[tile] : 0;
    const int64_t through = total + WarpInclusiveSum(own, lane);
    if (tile < pass.tiles) counts[tile] = through - own;
    total = __shfl_sync(kAllLanes, through, kWarpSize - 1);
  }
  if (lane == 0) pass.totals[blockIdx.x] = total;
}

__global__ void MoveByDigitKernel(RadixPass pass, int64_t* keys, int64_t* positions) {
  auto* starts = SharedMemory<int64_t>();
  const auto lane = static_cast<int>(threadIdx.x);
  const int first_digit = lane * kDigitsPerLane;
  int64_t own = 0;
  for (int i = 0; i < kDigitsPerLane; ++i) own += pass.totals[first_digit + i];
  int64_t start = WarpInclusiveSum(own, lane) - own;
  for (int i = 0; i < kDigitsPerLane; ++i) {
    starts[first_digit + i] = start + pass.counts[(first_digit + i) * pass.tiles + blockIdx.x];
    start += pass.totals[first_digit + i];
  }
  __syncwarp();
  for (int64_t i = pass.TileStart() + lane, end = pass.TileEnd(); i < end; i += kWarpSize) {
    const int64_t key = pass.keys[i];
    const int64_t to = starts[pass.DigitOf(key)] + pass.ranks[i];
    keys[to] = key;
    positions[to] = pass.positions != nullptr ? pass.positions[i] : i;
  }
}

absl::Status SortByComparing(const int64_t* given, int count, int64_t* keys, int64_t* positions,
                             Context& gpu) {
  return gpu.ForEach(count, [=] __device__(int64_t i) {
    const int64_t key = given[i];
    int to = 0;
    for (int other = 0; other < count; ++other) {
      to += (other < i ? given[other] <= key : given[other] < key) ? 1 : 0;
    }
    keys[to] = key;
    positions[to] = i;
  });
}

// One thread sums kLanes columns of a run of equal keys. So that a frequent key does not leave it
// with most of the work, each aligned chunk of pairs that has only one key is summed beforehand.
template <int kLanes>
absl::Status AddRuns(const SortedKeys& sorted, const float* terms, int64_t width, int64_t rows,
                     float* sums, Scratch& scratch, Context& gpu) {
  using Pack = Floats<kLanes>;
  const int chunk_bits = std::max<int>(std::bit_width<uint64_t>(sorted.count) / 2 - 1, 5);
  const int64_t chunk = int64_t{1} << chunk_bits;
  const int64_t chunks = sorted.count / chunk;
  const int64_t packs = width / kLanes;
  auto* chunk_sums = scratch.Take<Pack>(chunks * packs);
  const auto* from = reinterpret_cast<const Pack*>(terms);
  auto* to = reinterpret_cast<Pack*>(sums);
  LODE_RETURN_IF_ERROR(gpu.ForEach(chunks * packs, [=] __device__(int64_t item) {
    const auto [index, column] = Divide(item, packs);
    const int64_t first = index * chunk;
    if (sorted.keys[first] >= rows || sorted.keys[first] != sorted.keys[first + chunk - 1]) return;
    Pack sum = {};
    for (int64_t i = first; i < first + chunk; ++i)
      sum += from[sorted.positions[i] * packs + column];
    chunk_sums[item] = sum;
  }));
  return gpu.ForEach(sorted.count * packs, [=] __device__(int64_t item) {
    const auto [first, column] = Divide(item, packs);
    const int64_t key = sorted.keys[first];
    if (key >= rows || !sorted.StartsRun(first)) return;
    Pack sum = to[key * packs + column];
    int64_t i = first;
    do {
      if ((i & (chunk - 1)) == 0 && i + chunk <= sorted.count &&
          sorted.keys[i + chunk - 1] == key) {
        sum += chunk_sums[(i >> chunk_bits) * packs + column];
        i += chunk;
      } else {
        sum += from[sorted.positions[i++] * packs + column];
      }
    } while (i < sorted.count && sorted.keys[i] == key);
    to[key * packs + column] = sum;
  });
}

}  // namespace

absl::StatusOr<SortedKeys> SortKeys(const int64_t* keys, int64_t count, int64_t largest,
                                    Scratch& scratch, Context& gpu) {
  auto* pairs = scratch.Take<int64_t>(2 * count);  // The keys, and then the positions.
  if (count <= kMostKeysToCompare) {
    LODE_RETURN_IF_ERROR(SortByComparing(keys, static_cast<int>(count), pairs, pairs + count, gpu));
    return SortedKeys{pairs, pairs + count, count};
  }
  auto* spare = scratch.Take<int64_t>(largest < kDigits ? 0 : 2 * count);
  const int64_t tile_size =
      DivideUp(count, gpu.BlocksFor(count, kLeastSortTile) * kWarpSize) * kWarpSize;
  const int64_t tiles = DivideUp(count, tile_size);
  RadixPass pass = {.keys = keys,
                    .positions = nullptr,
                    .count = count,
                    .shift = 0,
                    .tile_size = tile_size,
                    .tiles = tiles,
                    .ranks = scratch.Take<uint32_t>(count),
                    .counts = scratch.Take<int64_t>(kDigits * tiles),
                    .totals = scratch.Take<int64_t>(kDigits)};
  const Grid by_tile = {tiles, kWarpSize, kDigits * sizeof(int64_t)};
  do {
    LODE_RETURN_IF_ERROR(gpu.Launch(RankDigitsKernel, by_tile, pass));
    LODE_RETURN_IF_ERROR(gpu.Launch(ScanDigitsKernel, {kDigits, kWarpSize}, pass));
    LODE_RETURN_IF_ERROR(gpu.Launch(MoveByDigitKernel, by_tile, pass, pairs, pairs + count));
    pass.keys = pairs;
    pass.positions = pairs + count;
    pass.shift += kDigitBits;
    std::swap(pairs, spare);
    largest >>= kDigitBits;
  } while (largest != 0);
  return SortedKeys{pass.keys, pass.positions, count};
}

absl::Status AddRowsByKey(const SortedKeys& sorted, const float* terms, int64_t width, int64_t rows,
                          float* sums, Scratch& scratch, Context& gpu) {
  return width % 4 == 0 && Aligned16(terms, sums)
             ? AddRuns<4>(sorted, terms, width, rows, sums, scratch, gpu)
             : AddRuns<1>(sorted, terms, width, rows, sums, scratch, gpu);
}

}  // namespace lode::cuda
