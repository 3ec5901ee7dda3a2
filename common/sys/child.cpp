// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/sys/dir.h"

namespace cgreap {
namespace {

constexpr Bytes kLargestOutput = mib(256);

// The first byte of what a child sends back.
constexpr char kAnswer = '=';
constexpr char kFailure = '!';
constexpr char kSystemFailure = '#';  // the errno follows, and then a blank

std::optional<int> wait_for_exit(Pid child, Deadline deadline) {
    for (auto pause = 100us;; pause = std::min<std::chrono::microseconds>(pause * 2, 10ms)) {
        int status = 0;
        const auto ended = ::waitpid(raw(child), &status, WNOHANG);
        if (ended > 0) return status;
        if (ended < 0 || deadline.passed()) return std::nullopt;
        std::this_thread::sleep_for(pause);
    }
}

// Appends what comes from a pipe. False if the deadline came before its end.
bool read_until_closed(const Fd& pipe, std::string& text, Deadline deadline) {
    std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
    while (text.size() <= kLargestOutput.count && wait_for(pipe, POLLIN, deadline)) {
        const auto count = ::read(pipe.get(), buffer.data(), buffer.size());
        if (count <= 0) return count == 0;
        text.append(buffer.data(), static_cast<std::size_t>(count));
        if (deadline.passed()) break;
    }
    return false;
}

std::vector<char*> c_strings(const std::vector<std::string>& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (const auto& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

// The plugin is also built against glibc 2.17, which has no function for this call.
Fd make_memory_file(const char* name) {
    constexpr unsigned kCloseOnExec = 1;
    return Fd(static_cast<int>(::syscall(SYS_memfd_create, name, kCloseOnExec)));
}

[[noreturn]] void execute_or_complain(const std::vector<std::string>& command,
                                      const std::vector<std::string>& environment) {
    write_all(STDERR_FILENO, SystemError(execute(command, environment), "run", command.front()).what());
    ::_exit(127);
}

std::string read_complaint(const Fd& file) {
    std::string complaint;
    ::lseek(file.get(), 0, SEEK_SET);
    read_all(file, complaint, kib(4));
    return std::string(trim(complaint));
}

struct Call {
    Pid child;
    Fd answer;
};

std::vector<int> descriptors_but(const Fd& kept) {
    std::vector<int> numbers;
    for (const auto& entry : Dir::open("/proc/self/fd").entries()) {
        const int number = parse_number<int>(entry.name).value_or(0);
        if (number > STDERR_FILENO && number != kept.get()) numbers.push_back(number);
    }
    return numbers;
}

// Makes them copies of /dev/null. If they were closed, objects of the parent would find their numbers reused.
void give_up_descriptors_but(const Fd& kept) {
    for (const int number : descriptors_but(kept)) {
        if (::fcntl(number, F_GETFD) >= 0) ::dup3(STDIN_FILENO, number, O_CLOEXEC);
    }
}

enum class Descriptors { inherited, given_up };

Call start_call(const std::function<std::string()>& work, Descriptors descriptors) {
    Pipe pipe = make_pipe();
    const Pid child = fork_child([&] {
        pipe.read_end = Fd();
        pipe.write_end.keep_from_children();
        std::string answer;
        try {
            if (descriptors == Descriptors::given_up) give_up_descriptors_but(pipe.write_end);
            answer = kAnswer + work();
        } catch (const SystemError& error) {
            answer = fmt::format("{}{} {}", kSystemFailure, error.code(), error.what());
        } catch (const std::exception& error) {
            answer = kFailure + std::string(error.what());
        }
        write_all(pipe.write_end.get(), answer);
        // A thread that is stuck in the kernel would keep the pipe open past the exit.
        pipe.write_end = Fd();
    });
    return {child, std::move(pipe.read_end)};
}

std::string finish_call(const Call& call, const std::string& answer) {
    // The pipe may close before the child's other descriptors, and so its locks, do.
    wait_for_exit(call.child, Deadline(1s));
    if (answer.empty()) throw Error("a helper process died without an answer");
    if (answer.front() == kFailure) throw Error(answer.substr(1));
    if (answer.front() == kSystemFailure) {
        const auto [code, message] = split_once(std::string_view(answer).substr(1), ' ');
        throw SystemError(parse_number<int>(code).value_or(0), std::string(message));
    }
    return answer.substr(1);
}

// The child's exit status. A child that is late is abandoned, and has none.
std::optional<int> await_output_and_exit(Pid child, const Fd& output, std::string& text, Deadline deadline) {
    const bool has_closed = read_until_closed(output, text, deadline);
    const auto status = has_closed ? wait_for_exit(child, deadline) : std::nullopt;
    if (!status) abandon(child);
    return status;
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

void abandon(Pid child) {
    // Once a child has been collected, its pid may be another process's.
    if (::waitpid(raw(child), nullptr, WNOHANG) != 0) return;
    ::kill(raw(child), SIGKILL);
    wait_for_exit(child, Deadline(50ms));
}

void collect_ended_children() {
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
}

void close_all_but(const Fd& kept) {
    for (const int number : descriptors_but(kept)) ::close(number);
}

std::optional<std::string> text_from_child(Deadline deadline, const std::function<std::string()>& work,
                                           LateChild late) {
    const Call call = start_call(work, Descriptors::given_up);
    std::string answer;
    if (read_until_closed(call.answer, answer, deadline)) return finish_call(call, answer);
    if (late == LateChild::is_killed) abandon(call.child);
    return std::nullopt;
}

bool supervise_child(const std::function<void()>& work, const std::function<bool()>& keep_waiting) {
    const Call call = start_call(
        [&] {
            work();
            return std::string();
        },
        Descriptors::inherited);
    std::string answer;
    while (!read_until_closed(call.answer, answer, Deadline(50ms))) {
        if (keep_waiting()) continue;
        abandon(call.child);
        return false;
    }
    finish_call(call, answer);
    return true;
}

int execute(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
    ::execve(command.front().c_str(), c_strings(command).data(), c_strings(environment).data());
    return errno;
}

void start_detached(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
    // The child exits at once, so that init and not this process collects the program when it ends.
    const Pid child = fork_child([&] {
        ::setsid();
        // slurmd blocks the signals with which an admin would end the program.
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        close_all_but(Fd());
        if (::chdir("/") == 0) fork_child([&] { execute(command, environment); });
    });
    wait_for_exit(child, Deadline(1s));
}

CommandError::CommandError(std::string_view command, int wait_status, std::string complaint)
    : Error(fmt::format("{} failed: {}", command, complaint.empty() ? "no reason given" : excerpt(complaint, 200))),
      wait_status_(wait_status),
      complaint_(std::make_shared<const std::string>(std::move(complaint))) {}

bool CommandError::has_exited_with(int code) const {
    return WIFEXITED(wait_status_) && WEXITSTATUS(wait_status_) == code;
}

std::string run_command(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                        Duration limit, std::string_view fatal_complaint) {
    const auto name = base_name(command.front());
    Pipe output = make_pipe();
    // A file and not a second pipe, so that nobody has to drain it meanwhile.
    const Fd complaints = make_memory_file("stderr");
    const Pid child = fork_child([&] {
        ::dup2(output.write_end.get(), STDOUT_FILENO);
        ::dup2(complaints.get(), STDERR_FILENO);
        execute_or_complain(command, environment);
    });
    output.write_end = Fd();

    std::string text;
    const auto status = await_output_and_exit(child, output.read_end, text, Deadline(limit));
    if (!status) {
        if (text.size() > kLargestOutput.count)
            throw Error(fmt::format("{} printed more than {}", name, kLargestOutput));
        throw Error(fmt::format("{} did not answer within {}", name, format_duration(limit)));
    }
    std::string complaint = read_complaint(complaints);
    const bool is_fatal = !fatal_complaint.empty() && contains(complaint, fatal_complaint);
    if (*status != 0 || is_fatal) throw CommandError(name, *status, std::move(complaint));
    return text;
}

std::string answer_of(const std::vector<std::string>& command, Duration limit) {
    return value_unless_failed([&] { return run_command(command, {}, limit); }).value_or("");
}

void run_with_input(const std::string& program, const std::vector<std::string>& environment, std::string_view input,
                    Duration limit) {
    // Files and not pipes, so that a program which reads nothing blocks nobody.
    const Fd given = make_memory_file("stdin");
    const Fd complaints = make_memory_file("stderr");
    if (const int code = write_all(given.get(), input); code != 0)
        throw SystemError(code, "write the input of", program);
    ::lseek(given.get(), 0, SEEK_SET);

    const Pid child = fork_child([&] {
        ::setsid();
        (void)std::signal(SIGPIPE, SIG_DFL);
        ::dup2(given.get(), STDIN_FILENO);
        ::dup2(complaints.get(), STDERR_FILENO);
        execute_or_complain({program}, environment);
    });
    const auto status = wait_for_exit(child, Deadline(limit));
    if (!status) {
        ::killpg(raw(child), SIGKILL);
        abandon(child);
        throw Error(fmt::format("{} did not end within {}", base_name(program), format_duration(limit)));
    }
    if (*status != 0) throw CommandError(base_name(program), *status, read_complaint(complaints));
}

}  // namespace cgreap
