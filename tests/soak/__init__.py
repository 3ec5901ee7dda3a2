# SPDX-License-Identifier: GPL-2.0-or-later
"""What scripts/soak runs."""
