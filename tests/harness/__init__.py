# SPDX-License-Identifier: GPL-2.0-or-later
"""What the kernel tests, the node tests, the benchmarks and the demo share."""
