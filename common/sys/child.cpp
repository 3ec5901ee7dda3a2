// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/child.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "common/sys/dir.h"
#include "common/sys/program.h"

namespace cgreap {
namespace {

// A child sends back this byte and its answer, or else an errno, a blank and the message of its error.
constexpr char kAnswer = '=';

// Makes them copies of /dev/null. If they were closed, objects of the parent would find their numbers reused.
void give_up_descriptors_but(const Fd& kept) {
    for (const int number : descriptors_but(kept)) {
        if (::fcntl(number, F_GETFD) >= 0) ::dup3(STDIN_FILENO, number, O_CLOEXEC);
    }
}

// Nothing if `keep_waiting` gave up. It is asked after each turn of that length.
std::optional<std::string> run_in_child(const std::function<std::string(const Fd& pipe)>& work, Duration turn,
                                        const std::function<bool()>& keep_waiting, LateChild late) {
    Pipe pipe = make_pipe();
    const Pid child = fork_child([&] {
        pipe.read_end = Fd();
        pipe.write_end.keep_from_children();
        std::string answer;
        try {
            answer = kAnswer + work(pipe.write_end);
        } catch (const std::exception& error) {
            const auto* const of_system = dynamic_cast<const SystemError*>(&error);
            answer = fmt::format("{} {}", of_system != nullptr ? of_system->code() : 0, error.what());
        }
        write_all(pipe.write_end.get(), answer);
        // A thread that is stuck in the kernel would keep the pipe open past the exit.
        pipe.write_end = Fd();
    });
    pipe.write_end = Fd();

    std::string answer;
    while (!read_until_closed(pipe.read_end, answer, Deadline(turn))) {
        if (keep_waiting()) continue;
        if (late == LateChild::is_killed) abandon(child);
        return std::nullopt;
    }
    // The pipe may close before the child's other descriptors, and so its locks, do.
    wait_for_exit(child, Deadline(1s));
    if (answer.empty()) throw Error("a helper process died without an answer");
    if (answer.front() == kAnswer) return answer.substr(1);
    const auto [code, message] = split_once(answer, ' ');
    throw SystemError(parse_number<int>(code).value_or(0), std::string(message));
}

}  // namespace

void collect_ended_children() {
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
}

std::optional<std::string> text_from_child(Deadline deadline, const std::function<std::string()>& work,
                                           LateChild late) {
    const auto without_descriptors = [&](const Fd& pipe) {
        give_up_descriptors_but(pipe);
        return work();
    };
    return run_in_child(
        without_descriptors, deadline.left(), [] { return false; }, late);
}

bool supervise_child(const std::function<void()>& work, const std::function<bool()>& keep_waiting) {
    const auto without_answer = [&](const Fd& /*pipe*/) {
        work();
        return std::string();
    };
    return run_in_child(without_answer, 50ms, keep_waiting, LateChild::is_killed).has_value();
}

void start_detached(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
    // The child exits at once, so that init and not this process collects the program when it ends.
    const Pid child = fork_child([&] {
        detach();
        close_all_but(Fd());
        if (::chdir("/") == 0) fork_child([&] { execute(command, environment); });
    });
    wait_for_exit(child, Deadline(1s));
}

void leave_mount_namespace() {
    const Fd of_init(::open("/proc/1/ns/mnt", O_RDONLY | O_CLOEXEC));
    ::setns(of_init.get(), CLONE_NEWNS);
}

void yield_cpu_to_jobs() {
    constexpr int kNicest = 19;
    ::setpriority(PRIO_PROCESS, 0, kNicest);
    // Where the kernel groups processes by session, it is the session's niceness that counts.
    if (::setsid() > 0) Dir::open("/proc/self").write("autogroup", std::to_string(kNicest));
}

void refuse_suspension() {
    for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) (void)std::signal(signal, SIG_IGN);
}

}  // namespace cgreap
