"""The recovery algorithms, a file for each family, and the loop that the reweighted ones share."""
