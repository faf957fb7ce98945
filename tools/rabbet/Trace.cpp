#include "Trace.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

using namespace rabbet::runtime;

namespace rabbet::cli {

Status writeTrace(const std::string &path, const Report &report) {
  struct Slice {
    StepProfile::Span span;
    size_t step;
  };
  std::vector<Slice> slices;
  for (size_t step = 0; step < report.profile.size(); ++step)
    for (StepProfile::Span span : report.profile[step].spans)
      slices.push_back({span, step});
  std::ranges::sort(slices, {}, [](Slice slice) { return slice.span.start; });

  using Json = nlohmann::json;
  auto nameOf = [](const char *what, size_t track, const std::string &name) {
    return Json{{"ph", "M"},
                {"name", what},
                {"pid", 1},
                {"tid", track},
                {"args", {{"name", name}}}};
  };
  Json events = Json::array({nameOf("process_name", 0, "Rabbet")});

  // Viewers drop a slice that overlaps the end of another, so times are whole
  // nanoseconds, with one between neighbours.
  struct Track {
    size_t number;
    double end = -1;
  };
  std::map<std::string, Track> tracks;
  for (const auto &[span, index] : slices) {
    const StepDescription &step = report.steps[index];
    auto [entry, isNew] = tracks.emplace(step.target, Track{tracks.size() + 1});
    Track &track = entry->second;
    if (isNew)
      events.push_back(nameOf("thread_name", track.number, step.target));
    double start = std::round((span.start - slices.front().span.start) * 1e9);
    double end = start + std::round(span.length * 1e9);
    start = std::max(start, track.end + 1);
    track.end = std::max(start, end);
    events.push_back({{"ph", "X"},
                      {"name", step.kernel},
                      {"cat", step.kind},
                      {"pid", 1},
                      {"tid", track.number},
                      {"ts", start / 1e3},
                      {"dur", (track.end - start) / 1e3},
                      {"args", {{"step", index}, {"nodes", step.nodes}}}});
  }
  return writeFile(path, Json{{"traceEvents", events}}.dump() + "\n");
}

} // namespace rabbet::cli
