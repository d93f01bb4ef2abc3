<%@ page session="false" %>
<% try { %>
<%= 2 * Integer.parseInt(request.getParameter("price")) %>
<% } catch (NumberFormatException e) { %>
no price
<% } %>
