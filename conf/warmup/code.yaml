# The release starts the regularisers late. The schedule says when.
{}
