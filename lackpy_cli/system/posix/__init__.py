"""Every call that needs POSIX, one file for each job. Nothing outside is tied to one system."""
