// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/slurmd_unit.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/sys/child.h"

namespace cgreap {

bool slurmd_lacks_delegation(Duration limit) {
    try {
        const auto unit = run_command({"/bin/systemctl", "show", "-pLoadState", "-pDelegate", "slurmd"}, {}, limit);
        return contains(unit, "LoadState=loaded\n") && contains(unit, "Delegate=no\n");
    } catch (const Error&) {
        return false;
    }
}

}  // namespace cgreap
