<#-- Spends 60, 30 and 10 percent of its time in three macros. -->
<#function step state>
  <#return (state * 31 + 7) % 1009>
</#function>
<#macro spin units>
  <#local state = 1>
  <#list 1..units as index>
    <#local state = step(state)>
  </#list>
</#macro>
<#macro sixty units><@spin 6 * units /></#macro>
<#macro thirty units><@spin 3 * units /></#macro>
<#macro ten units><@spin units /></#macro>
<#macro rounds pace>
  <#list 1.. as round>
    <#local units = pace.next()>
    <#if units == 0><#break></#if>
    <@sixty units />
    <@thirty units />
    <@ten units />
  </#list>
</#macro>
<#macro steady><@rounds statics["Pace"].steady() /></#macro>
<#macro bursts><@rounds statics["Pace"].bursts() /></#macro>
<@steady />
<@bursts />
