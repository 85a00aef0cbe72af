"""What a user does to a cluster, through kubectl."""
