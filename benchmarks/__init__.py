"""Times celeryflow beside other engines, on the same servers in the same run."""
