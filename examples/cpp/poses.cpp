// Prints the pose of each object in an image, from a graph that was exported with nms=True.
// docs/picking.md says how to build and run it.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

constexpr double kDegrees = 180 / 3.14159265358979323846;

struct Image {
  int64_t width = 0, height = 0;
  std::vector<uint8_t> rgb;  // row by row, three bytes a pixel
};

// The rows of the graph's outputs.
struct Box { float cx, cy, w, h, conf, class_index, theta; };   // output0: pixels and radians
struct Pose { double x, y, length, width, theta, heading; };    // world: the calibration's unit and radians

// Reads an 8-bit binary PGM or PPM file. Put your camera's frame, or cv::imread and cv::cvtColor, in its place.
Image read_image(const char* path) {
  std::ifstream file(path, std::ios::binary);
  std::string kind, comment;
  Image image;
  int white = 0;
  file >> kind;
  while ((file >> std::ws).peek() == '#') std::getline(file, comment);
  file >> image.width >> image.height >> white;
  if (!file || (kind != "P5" && kind != "P6") || white != 255 || image.width < 1 || image.height < 1)
    throw std::runtime_error(std::string(path) + " is no 8-bit binary PGM or PPM file");
  file.get();
  const int copies = kind == "P5" ? 3 : 1;  // grey goes into all three colours
  for (char value; file.get(value);) image.rgb.insert(image.rgb.end(), copies, value);
  if (image.rgb.size() != static_cast<size_t>(image.width * image.height * 3))
    throw std::runtime_error(std::string(path) + " does not hold as many pixels as it says");
  return image;
}

void print_poses(const char* model, Image image) {
  Ort::Env env;
  env.DisableTelemetryEvents();
  Ort::Session session(env, std::filesystem::path(model).c_str(), Ort::SessionOptions());  // keep it for every frame

  const auto available = session.GetOutputNames();
  const auto has = [&](const char* name) { return std::count(available.begin(), available.end(), name) > 0; };
  if (!has("corners")) throw std::runtime_error("export the model with nms=True");
  std::vector<const char*> wanted{"output0"};
  if (has("world")) wanted.push_back("world");

  const int64_t shape[] = {1, image.height, image.width, 3};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto input = Ort::Value::CreateTensor(memory, image.rgb.data(), image.rgb.size(), shape, 4);
  const char* input_name = "images";
  const auto outputs = session.Run(Ort::RunOptions(), &input_name, &input, 1, wanted.data(), wanted.size());

  const int64_t count = outputs[0].GetTensorTypeAndShapeInfo().GetShape()[1];
  for (int64_t i = 0; i < count; ++i) {
    const Box& box = outputs[0].GetTensorData<Box>()[i];
    std::printf("class=%.0f conf=%.3f cx=%.2f cy=%.2f w=%.2f h=%.2f theta=%.2f", box.class_index, box.conf, box.cx,
                box.cy, box.w, box.h, box.theta * kDegrees);
    if (has("world")) {
      const Pose& pose = outputs[1].GetTensorData<Pose>()[i];
      std::printf(" world_x=%.3f world_y=%.3f world_theta=%.2f world_heading=%.2f", pose.x, pose.y,
                  pose.theta * kDegrees, pose.heading * kDegrees);
    }
    std::printf("\n");
  }
}

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("usage: poses best.onnx image.pgm");
    print_poses(argv[1], read_image(argv[2]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
