<%@ page import="till.Till" %>
Goodbye
<% Till.probe("dynamic include"); %>
