# SPDX-License-Identifier: GPL-2.0-or-later
"""Shows that each safety rule's test fails without its guard."""
