// Hands a provider's answer to the dashboard, whose relative paths would not work from this folder.

location.replace(`../#/callback${location.search}`);
