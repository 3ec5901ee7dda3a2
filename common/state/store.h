// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <memory>

#include "common/state/files.h"
#include "common/sys/dir.h"
#include "common/sys/entry.h"
#include "common/sys/error.h"
#include "common/sys/lists.h"

namespace cgreap {

// Whose file it is. The node's own have no key.
struct FileKey {
    std::string text;

    FileKey() = default;
    FileKey(std::string name) : text(std::move(name)) {}
    FileKey(IsId auto id) : text(to_string(id)) {}
};

template <class T>
std::string name_of(StateFile<T> file, const FileKey& key = {}) {
    return key.text + std::string(file.ending);
}

// Replaces a file in one step.
void replace_file(const Dir& dir, const std::string& name, std::string_view text, mode_t mode = 0600);

// A folder of cgreap's files. It may be missing, full, read-only or deleted at any time, so it is opened anew for each
// use. What cannot be written throws. In StateDir, what cannot be read or trusted counts as missing.
class Store {
public:
    // StateDir/NODE. With an empty node, StateDir itself.
    Store(std::string state_dir, std::string node) : parent_(std::move(state_dir)), node_(std::move(node)) {}
    static Store in_spool(const std::string& spool_dir, const std::string& node);

    std::string path() const { return node_.empty() ? parent_ : parent_ + "/" + node_; }
    Store of_host() const { return {parent_, ""}; }

    // Both throw if anyone but root could have written to StateDir: a forged mark would get a live job killed.
    std::optional<Dir> find() const;
    Dir create() const;
    std::optional<Dir> find_if_usable() const;
    bool can_be_written() const;
    // Orders the changes that span several files. Goes ahead after a second: nobody may hold up a job's launch.
    Dir lock_briefly() const;

    std::string text_of(auto file, const FileKey& key = {}) const { return read(name_of(file, key)); }
    std::optional<struct stat> status_of(auto file, const FileKey& key = {}) const { return stat(name_of(file, key)); }
    bool has(auto file, const FileKey& key = {}) const { return status_of(file, key).has_value(); }
    // When each file of this kind was changed, by its key.
    std::map<std::string, Time> list(auto file) const { return files_ending_in(file.ending); }

    template <class T>
    std::optional<T> load(StateFile<T> file, const FileKey& key = {}) const {
        if constexpr (HasLines<T>) {
            return T::from_lines(text_of(file, key));
        } else {
            return first_of_kind<T>(text_of(file, key), file.kind);
        }
    }

    template <class T>
    std::vector<T> load_all(StateFile<T> file) const {
        return all_of_kind<T>(text_of(file), file.kind);
    }

    template <class T>
    void save(StateFile<T> file, const T& value, const FileKey& key = {}) const {
        if constexpr (HasLines<T>) {
            save_text(file, encode(value), key);
        } else {
            save_text(file, to_entry(file.kind, value).encode(), key);
        }
    }

    template <class T>
    void save_all(StateFile<T> file, const std::vector<T>& values) const {
        save_text(file, encode_all(file.kind, values));
    }

    void save_text(auto file, std::string_view text, const FileKey& key = {}) const {
        replace_file(create(), prefix_ + name_of(file, key), text);
    }

    void append(auto file, std::string_view lines, const FileKey& key = {}) const { add_to(name_of(file, key), lines); }
    // Makes the file, unless it is there.
    void stamp(StateFile<Stamp> file, const FileKey& key = {}) const { add_to(name_of(file, key), ""); }
    void remove(auto file, const FileKey& key = {}) const { unlink(name_of(file, key)); }
    void remove_if_possible(auto file, const FileKey& key = {}) const {
        failure_of([&] { remove(file, key); });
    }

private:
    std::string read(const std::string& name) const;
    std::optional<struct stat> stat(const std::string& name) const;
    std::map<std::string, Time> files_ending_in(std::string_view ending) const;
    void add_to(const std::string& name, std::string_view lines) const;
    void unlink(const std::string& name) const;
    bool is_spool() const { return !prefix_.empty(); }

    std::string parent_;
    std::string node_;
    std::string prefix_;  // of each name, in the spool directory
    // The folder that was found to be root's. Copies of this object share it, so that a process checks once.
    std::shared_ptr<FileId> checked_ = std::make_shared<FileId>();
};

inline Bytes size_of(const std::optional<struct stat>& file) {
    return {file ? static_cast<std::uint64_t>(file->st_size) : 0};
}

}  // namespace cgreap
