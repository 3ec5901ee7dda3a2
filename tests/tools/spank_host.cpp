// SPDX-License-Identifier: GPL-2.0-or-later
// Calls the plugin as slurmd and slurmstepd do, so that its error paths can run under the sanitizers.
// Usage: spank_host PLUGIN SOCKET [ARGUMENT...]. Exits with 1 if a callback fails.

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <string_view>

#include "plugin/spank_api.h"

namespace {

spank_context_t context = S_CTX_SLURMD;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// The plugin learns the node's name and the spool directory from this socket.
void bind_socket(std::string_view path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    ::unlink(address.sun_path);
    (void)::bind(::socket(AF_UNIX, SOCK_STREAM, 0), reinterpret_cast<sockaddr*>(&address), sizeof address);
}

}  // namespace

extern "C" {

spank_context_t spank_context() { return context; }

spank_err_t spank_getenv(spank_t /*spank*/, const char* /*name*/, char* /*value*/, int /*size*/) {
    return ESPANK_ENV_NOEXIST;
}

// NOLINTNEXTLINE(cert-dcl50-cpp): Slurm's own signature
spank_err_t spank_get_item(spank_t /*spank*/, spank_item_t item, ...) {
    va_list values;
    va_start(values, item);  // NOLINT(clang-diagnostic-varargs): the same
    if (item == S_JOB_ID) *va_arg(values, std::uint32_t*) = 7;
    if (item == S_TASK_PID) *va_arg(values, pid_t*) = ::getpid();
    va_end(values);
    return static_cast<spank_err_t>(ESPANK_SUCCESS);
}

// NOLINTNEXTLINE(cert-dcl50-cpp): Slurm's own signature
void slurm_info(const char* format, ...) {
    va_list values;
    va_start(values, format);
    (void)std::vprintf(format, values);
    va_end(values);
    (void)std::puts("");
}
}

int main(int argc, char** argv) {
    void* const plugin = argc < 3 ? nullptr : ::dlopen(argv[1], RTLD_LAZY);
    if (plugin == nullptr) return 2;
    int status = 0;
    const auto call = [&](spank_context_t in_context, const char* name) {
        context = in_context;
        const auto callback = reinterpret_cast<int (*)(spank_t, int, char**)>(::dlsym(plugin, name));
        if (callback(nullptr, argc - 3, argv + 3) != 0) status = 1;
    };
    call(S_CTX_SLURMD, "slurm_spank_init");
    bind_socket(argv[2]);
    call(S_CTX_REMOTE, "slurm_spank_init");
    call(S_CTX_REMOTE, "slurm_spank_task_post_fork");
    call(S_CTX_REMOTE, "slurm_spank_task_exit");
    call(S_CTX_REMOTE, "slurm_spank_exit");
    call(S_CTX_JOB_SCRIPT, "slurm_spank_job_epilog");
    return status;
}
