"""Upgrading from the first release, and recording what that release stores."""
