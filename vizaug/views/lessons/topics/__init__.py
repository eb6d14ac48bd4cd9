"""The lessons, one in each module. A module's name is part of a URL, so never rename a released one."""
