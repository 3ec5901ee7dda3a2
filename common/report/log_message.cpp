// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/report/log_summary.h"

namespace cgreap {
namespace {

// Each is empty if the message lacks it.
struct MessageFields {
    std::string_view job, user, node, result, ended, action, reason, cause, mount, stuck_task, took;
    std::string_view reclaimed, killed, killed_strays, killed_stray, removed_files, removed_ipc, oom;
    std::string_view removed_size, shmem, would_remove, size, entries;
    bool has_would_field = false;

    // Nothing for a field that no figure needs. The commonest come first.
    std::string_view* named(std::string_view name) {
        if (name == "job") return &job;
        if (name == "user") return &user;
        if (name == "result") return &result;
        if (name == "killed") return &killed;
        if (name == "reclaimed") return &reclaimed;
        if (name == "oom" || name == "oom_killer") return &oom;
        if (name == "took") return &took;
        if (name == "removed_files") return &removed_files;
        if (name == "removed_ipc") return &removed_ipc;
        if (name == "killed_strays") return &killed_strays;
        if (name == "killed_stray") return &killed_stray;
        if (name == "ended") return &ended;
        if (name == "stuck_task") return &stuck_task;
        if (name == "cause") return &cause;
        if (name == "mount") return &mount;
        if (name == "node") return &node;
        if (name == "action") return &action;
        if (name == "reason") return &reason;
        if (name == "shmem") return &shmem;
        if (name == "removed_size" || name == "would_remove_size") return &removed_size;
        if (name == "would_remove_files") return &removed_files;
        if (name == "would_remove_ipc") return &removed_ipc;
        if (name == "would_kill_strays") return &killed_strays;
        if (name == "would_remove") return &would_remove;
        if (name == "size") return &size;
        if (name == "entries") return &entries;
        return nullptr;
    }
};

// Takes the text up to the blank or the other character. Fields are so short that a loop is quicker than memchr.
std::string_view take_word(std::string_view& text, char end = ' ') {
    std::size_t length = 0;
    while (length < text.size() && text[length] != end && text[length] != ' ') ++length;
    const std::string_view word(text.data(), length);
    text.remove_prefix(length);
    return word;
}

std::optional<std::string_view> take_value(std::string_view& text) {
    if (!text.starts_with('"')) return take_word(text);
    const auto end = text.find('"', 1);
    if (end == std::string_view::npos) return std::nullopt;
    const auto value = text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    return value;
}

// A field that comes twice shows that two lines have run together.
bool split_fields(std::string_view text, MessageFields& fields) {
    while (!text.empty()) {
        const auto name = take_word(text, '=');
        if (!text.starts_with('=')) return false;
        text.remove_prefix(1);
        const auto value = take_value(text);
        std::string_view* const field = fields.named(name);
        if (!value || (field != nullptr && !field->empty())) return false;
        if (field != nullptr) *field = *value;
        if (name.starts_with("would_")) fields.has_would_field = true;
        while (text.starts_with(' ')) text.remove_prefix(1);
    }
    return true;
}

// "0", "12K" or "7.3G". No node has a petabyte.
std::optional<Bytes> parse_logged_size(std::string_view text) {
    constexpr std::string_view kUnits = "KMGT";
    if (text.empty()) return Bytes{};
    const auto unit = kUnits.find(text.back());
    const bool has_unit = unit != std::string_view::npos;
    if (has_unit) text.remove_suffix(1);
    const auto [whole_text, tenths_text] = split_once(text, '.');
    const auto whole = parse_number<std::uint16_t>(whole_text);
    const auto tenths = parse_number<std::uint16_t>(tenths_text.empty() ? "0" : tenths_text);
    if (!whole || !tenths || tenths_text.size() > 1) return std::nullopt;
    const std::uint64_t scale = has_unit ? kib(1).count << (10 * unit) : 1;
    return Bytes{*whole * scale + *tenths * scale / 10};
}

bool add_count(std::uint64_t& sum, std::string_view text) {
    if (text.empty()) return true;
    const auto count = parse_number<std::uint32_t>(text);
    sum += count.value_or(0);
    return count.has_value();
}

bool read_work(const MessageFields& fields, Figures& work) {
    const auto reclaimed = parse_logged_size(fields.reclaimed);
    const bool is_one_thing = !fields.would_remove.empty();
    const auto removed = parse_logged_size(is_one_thing ? fields.size : fields.removed_size);
    const auto left = parse_logged_size(fields.shmem);
    if (!reclaimed || !removed || !left) return false;
    work.reclaimed = *reclaimed;
    work.removed_size = *removed;
    work.shared_left = *left;
    work.node_oom_kills = fields.oom == "node" ? 1 : 0;
    work.failed_cleanups = fields.result == "failed" ? 1 : 0;
    // Release 0.2.2 did not count a tree's files.
    if (is_one_thing) return add_count(work.removed_files, fields.entries.empty() ? "1" : fields.entries);
    work.oom_kills = fields.oom == "job_limit" || fields.oom == "node" ? 1 : 0;
    return add_count(work.killed_processes, fields.killed) && add_count(work.killed_processes, fields.killed_strays) &&
           add_count(work.removed_files, fields.removed_files) && add_count(work.removed_ipc, fields.removed_ipc);
}

std::optional<MessageKind> kind_of_job_message(const MessageFields& fields) {
    if (!fields.would_remove.empty()) return MessageKind::would_remove;
    if (fields.has_would_field || fields.result == "dry_run") return MessageKind::dry_run;
    if (!fields.stuck_task.empty()) return MessageKind::stuck_task;
    if (!fields.ended.empty()) return MessageKind::job_unfinished;
    const std::string_view result = fields.result;
    if (result.empty()) return MessageKind::detail;
    // Every release writes this field after the figures, so a line without it was cut short.
    if (fields.took.empty()) return std::nullopt;
    if (result == "removed" || result == "clean" || result == "requeued") return MessageKind::job_finished;
    if (result == "waiting" || result == "kept" || result == "failed") return MessageKind::job_unfinished;
    if (result == "stuck") return MessageKind::job_stuck;
    return std::nullopt;
}

std::optional<MessageKind> kind_of_node_message(std::string_view action) {
    if (action.empty()) return MessageKind::detail;
    if (action == "drain") return MessageKind::drain;
    if (action == "resume" || action == "stay_drained") return MessageKind::drain_end;
    if (action == "restore_reason") return MessageKind::admins_drain;
    return std::nullopt;
}

std::optional<MessageKind> kind_of_message(const MessageFields& fields) {
    if (!fields.job.empty()) return kind_of_job_message(fields);
    if (!fields.node.empty()) return kind_of_node_message(fields.action);
    if (!fields.user.empty()) return fields.has_would_field ? MessageKind::detail : MessageKind::late_removal;
    return std::nullopt;
}

}  // namespace

// With its calls inlined, the names of the fields are compared without memcmp.
[[gnu::flatten]] std::optional<LogMessage> parse_log_message(std::string_view text) {
    const bool has_fields = text.starts_with("job=") || text.starts_with("user=") || text.starts_with("node=");
    if (!has_fields) return LogMessage{};
    MessageFields fields;
    if (!split_fields(text, fields)) return std::nullopt;
    const auto kind = kind_of_message(fields);
    if (!kind) return std::nullopt;

    LogMessage message{*kind,        fields.job,   fields.user,   fields.node,
                       fields.cause, fields.mount, fields.reason, fields.would_remove};
    if (!read_work(fields, message.work)) return std::nullopt;
    // A job's strays are counted in its result line, but those that are killed later have only their own lines.
    if (kind == MessageKind::late_removal && !fields.killed_stray.empty()) message.work.killed_processes = 1;
    return message;
}

}  // namespace cgreap
