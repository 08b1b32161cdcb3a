"""The database and the blobs, and the leases that replicas hold in them."""
