// The pipeline of model/benches/speed.rs in SimGrid: four streams that each repeat a 1 MiB copy in,
// a 20 us kernel and a 1 MiB copy out. Prints the operations simulated in a second.
#include <chrono>
#include <cstdio>
#include <simgrid/s4u.hpp>

namespace s4u = simgrid::s4u;

int main(int argc, char** argv) {
    constexpr int streams = 4, turns = 100000;
    constexpr double flops = 1e12, kernel_seconds = 20e-6;
    constexpr uint64_t bytes = 1 << 20;

    s4u::Engine engine(&argc, argv);
    s4u::Engine::set_config("network/model:CM02");
    auto* zone = s4u::create_full_zone("machine");
    auto* host = zone->create_host("host", flops)->seal();
    auto* gpu = zone->create_host("gpu", flops)->seal();
    auto* link = zone->create_split_duplex_link("pcie", 55e9)->set_latency(2e-6)->seal();
    zone->add_route(host->get_netpoint(), gpu->get_netpoint(), nullptr, nullptr,
                    {{link, s4u::LinkInRoute::Direction::UP}}, true);
    zone->seal();
    for (int stream = 0; stream < streams; ++stream) {
        s4u::Actor::create("stream", gpu, [=] {
            for (int turn = 0; turn < turns; ++turn) {
                s4u::Comm::sendto(host, gpu, bytes);
                s4u::this_actor::execute(flops * kernel_seconds);
                s4u::Comm::sendto(gpu, host, bytes);
            }
        });
    }

    const auto start = std::chrono::steady_clock::now();
    engine.run();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%.0f\n", 3.0 * streams * turns / elapsed.count());
}
