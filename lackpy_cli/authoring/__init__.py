"""For people who write manifests: validate, test, lock, rename, import and start one."""
