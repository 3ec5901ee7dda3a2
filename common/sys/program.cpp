// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "common/sys/dir.h"
#include "common/sys/lists.h"

namespace cgreap {
namespace {

constexpr Bytes kLargestOutput = mib(256);

std::vector<char*> c_strings(const std::vector<std::string>& words) {
    auto pointers = transformed(words, [](const std::string& word) { return const_cast<char*>(word.c_str()); });
    pointers.push_back(nullptr);
    return pointers;
}

// The worker names the real deadline once it has read the settings, which may be on a dead mount.
constexpr Duration kWaitForSettings = 3s;

// Milliseconds to wait, or a negated errno. The foreground may be gone, and then nobody needs to know.
void send_to_foreground(const Fd& pipe, Duration::rep number) {
    if (pipe) write_all(pipe.get(), {reinterpret_cast<const char*>(&number), sizeof number});
}

}  // namespace

Pid fork_child(const std::function<void()>& body) {
    const auto child = ::fork();
    if (child < 0) throw SystemError(errno, "start", "a process");
    if (child > 0) return Pid{child};
    {
        const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
        for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), stream);
        replace_parent_only_fds(null);
    }
    try {
        body();
    } catch (...) {
        ::_exit(1);
    }
    ::_exit(0);
}

std::optional<int> wait_for_exit(Pid child, Deadline deadline) {
    for (auto pause = 100us;; pause = std::min<std::chrono::microseconds>(pause * 2, 10ms)) {
        int status = 0;
        const auto ended = ::waitpid(raw(child), &status, WNOHANG);
        if (ended > 0) return status;
        if (ended < 0 || deadline.passed()) return std::nullopt;
        std::this_thread::sleep_for(pause);
    }
}

void abandon(Pid child) {
    // Once a child has been collected, its pid may be another process's.
    if (::waitpid(raw(child), nullptr, WNOHANG) != 0) return;
    ::kill(raw(child), SIGKILL);
    wait_for_exit(child, Deadline(50ms));
}

std::vector<int> descriptors_but(const Fd& kept) {
    std::vector<int> numbers;
    for (const auto& entry : Dir::open("/proc/self/fd").entries()) {
        const int number = parse_number<int>(entry.name).value_or(0);
        if (number > STDERR_FILENO && number != kept.get()) numbers.push_back(number);
    }
    return numbers;
}

void close_all_but(const Fd& kept) {
    for (const int number : descriptors_but(kept)) ::close(number);
}

bool read_until_closed(const Fd& pipe, std::string& text, Deadline deadline) {
    std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
    while (text.size() <= kLargestOutput.count && poll_until(pipe, POLLIN, deadline)) {
        const auto count = ::read(pipe.get(), buffer.data(), buffer.size());
        if (count <= 0) return count == 0;
        text.append(buffer.data(), static_cast<std::size_t>(count));
        if (deadline.passed()) break;
    }
    return false;
}

int execute(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
    ::execve(command.front().c_str(), c_strings(command).data(), c_strings(environment).data());
    return errno;
}

ProgramError::ProgramError(std::string_view program, int wait_status, std::string complaint)
    : Error("{} failed: {}", program, complaint.empty() ? "no reason given" : excerpt(complaint, 200)),
      wait_status_(wait_status),
      complaint_(std::make_shared<const std::string>(std::move(complaint))) {}

Fd make_memory_file(std::string_view text) {
    constexpr unsigned kCloseOnExec = 1;
    // The plugin is also built against glibc 2.17, which has no function for this call.
    Fd file(static_cast<int>(::syscall(SYS_memfd_create, "cgreap", kCloseOnExec)));
    if (const int code = write_all(file.get(), text); code != 0) throw SystemError(code, "write", "a file in memory");
    ::lseek(file.get(), 0, SEEK_SET);
    return file;
}

void run_program(const Program& program) {
    const auto name = base_name(program.command.front());
    Pipe output = program.read_output ? make_pipe() : Pipe{};
    const Fd complaints = make_memory_file();
    const Pid child = fork_child([&] {
        ::setpgid(0, 0);
        (void)std::signal(SIGPIPE, SIG_DFL);
        if (program.input) ::dup2(program.input.get(), STDIN_FILENO);
        if (output.write_end) ::dup2(output.write_end.get(), STDOUT_FILENO);
        ::dup2(complaints.get(), STDERR_FILENO);
        const int code = execute(program.command, program.environment);
        write_all(STDERR_FILENO, SystemError(code, "run", program.command.front()).what());
        ::_exit(127);
    });
    output.write_end = Fd();

    const Deadline deadline(program.limit);
    const bool is_read = !program.read_output || program.read_output(output.read_end, deadline);
    const auto status = is_read ? wait_for_exit(child, deadline) : std::nullopt;
    if (!status) {
        ::killpg(raw(child), SIGKILL);
        abandon(child);
        throw Error("{} did not {} within {}", name, output.read_end ? "answer" : "end",
                    format_duration(program.limit));
    }
    std::string complaint;
    ::lseek(complaints.get(), 0, SEEK_SET);
    read_all(complaints, complaint, kib(4));
    const bool is_fatal = !program.fatal_complaint.empty() && contains(complaint, program.fatal_complaint);
    if (*status != 0 || is_fatal) throw ProgramError(name, *status, std::string(trim(complaint)));
}

std::string output_of(Program program) {
    std::string text;
    program.read_output = [&](const Fd& output, Deadline deadline) {
        if (read_until_closed(output, text, deadline)) return true;
        if (text.size() <= kLargestOutput.count) return false;
        throw Error("{} printed more than {}", base_name(program.command.front()), kLargestOutput);
    };
    run_program(program);
    return text;
}

void detach() {
    ::setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

void Handover::wait_at_most(Duration from_now) {
    if (from_now <= 0ms) release();
    send_to_foreground(pipe_, from_now.count());
}

void Handover::fail(int code) { send_to_foreground(pipe_, -code); }

int hand_over(const std::function<void(Handover&)>& worker) {
    open_missing_standard_streams();
    Pipe pipe = make_pipe();
    fork_child([&] {
        // slurmd kills the epilog's process group when the epilog exits.
        detach();
        (void)std::signal(SIGPIPE, SIG_IGN);
        (void)std::signal(SIGCHLD, SIG_DFL);
        pipe.read_end = Fd();
        close_all_but(pipe.write_end);
        Handover handover(std::move(pipe.write_end));
        worker(handover);
    });
    pipe.write_end = Fd();

    Deadline deadline(kWaitForSettings);
    Duration::rep count = 0;
    while (poll_until(pipe.read_end, POLLIN, deadline) && ::read(pipe.read_end.get(), &count, sizeof count) > 0) {
        if (count < 0) return static_cast<int>(-count);
        deadline = Deadline(Duration(count));
    }
    return 0;
}

}  // namespace cgreap
