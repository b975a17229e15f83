"""From partons to reconstructed leptons, jets and missing momentum."""
